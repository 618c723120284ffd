checkpoints: false # true makes the agent remember each conversation
remote-agents: []
mcp-servers: []
