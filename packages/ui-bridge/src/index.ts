export { agUi } from "./ag-ui/ag-ui.js";
export { aiSdk, aiSdkResumed } from "./ai-sdk/ai-sdk.js";
export type { Connection } from "./turn/connection.js";
