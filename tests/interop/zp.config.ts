import base from "./vitest.interop.config.js";
export default {...base, test:{...base.test, globalSetup:[]}};
