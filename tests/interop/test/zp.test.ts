import { randomUUID } from "node:crypto";
import { AgentApplication } from "@bradk/a2a-server";
import { Agent } from "@bradk/prebuilt";
import { ScriptedModel, TestClient } from "@bradk/testing";
import { it } from "vitest";
import { z } from "zod";
import { theirAgent } from "./agents.js";
import { typedGraph } from "../../durability/test/typed-graphs.js";
const S={inputSchema:z.object({cell:z.string()}),outputSchema:z.object({load:z.number()})};
it.concurrent.each([["2026.3",0],["2026.10",0],["2026.3",1],["2026.10",1]])("%s %s", async (kit,c)=>{
  const graph=c?typedGraph(()=>({load:1}),S,{toTaskResult:({made})=>({taskStatus:made?"completed":"working",content:made?"Load is 1":"",data:made})}):new Agent({llm:new ScriptedModel(()=>'{"load":1}'),...S});
  const ours=await new AgentApplication({graph,config:{},env:{URL:"http://127.0.0.1",LOG_LEVEL:"warn"},card:{name:"Our Agent",description:"x"}}).listen({port:0,mcpPort:0,exposeMcp:true});
  const t=await theirAgent(kit,{"remote-agents":[{name:"ours",url:ours.url,protocol:"a2a"}],"mcp-servers":[{name:"ours",url:ours.mcpUrl}]});
  try{for(const m of ['{"cell":"a"}','mcp:{"cell":"a"}','{"x":1}']){const ev=[];for await(const e of new TestClient(t.url,{version:kit==="2026.3"?"0.3":"1.0"}).stream(m,{contextId:randomUUID()}))ev.push(e);
   process.stdout.write(JSON.stringify([kit,c,m,ev.at(-1).state,ev.at(-1).text,ev.at(-1).statusText])+"\n")}}finally{await t.close();await ours.close()}
},150000);
