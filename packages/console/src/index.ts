export { loadPage, type Page, type PageFile } from "./page.js";
export type {
  AgentInfo,
  AgentStatus,
  Artifact,
  GraphShape,
  PageCall,
  PageMessage,
  PageUpdate,
  ResponseLine,
  TaskMessage,
} from "./playground-api.js";
