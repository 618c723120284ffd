// For those who write a store: the checks that every store must pass, for any test runner.
export { type ContractCheck, storeContract } from "./store-contract/contract.js";
export type { ContractTask } from "./store-contract/fixtures.js";
