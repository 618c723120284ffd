agents:
  supervisor: { calls: [monitoring, tuning] }
  monitoring:
  tuning:
servers: [network]
callers:
  engineer: []
  lead: [lead]
  ops: [operator]
# The variables are LEAD_TOKEN, TUNING_PORT and so on, with no TEAM_ in front.
prefix: ""
