persistence: { type: sqlite, url: "${BRADK_DATA_DIR}/supervisor.db" }
console: true
schedules:
  - { name: watch, cron: "${WATCH_CRON:-*/15 * * * *}", message: Fix the slowest cell }
