# In place of config.yaml when no token is set: no auth, so loopback only, and whoever asks also approves.
endpoint: { port: 9902 }
persistence: { type: sqlite, url: "${DATA_DIR:-../../data}/tuning.db" }
mcp-servers:
  - name: network
    url: ${NETWORK_URL:-http://127.0.0.1:9903/mcp}
    require-approval: [apply_change]
    approval: { editable: true }
