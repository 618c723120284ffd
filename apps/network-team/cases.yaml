# `npm run eval` runs these on a new network: on the built-in rules, or on the model that MODEL names.
# A change lasts, so the case that makes one cannot be repeated.
start: >-
  DATA_DIR="$BRADK_SCRATCH" MONITORING_PORT=0 TUNING_PORT=0 NETWORK_PORT=0
  node --import tsx --conditions=@bradk/source src/main.ts
cases:
  - name: a question changes nothing
    say: How is cell-2?
    expect:
      contains: [cell-2, slow]
      agents: [Monitoring Agent, { name: Tuning Agent, times: 0 }]
      max-seconds: 60

  - name: a refused change is not applied
    turns:
      - say: Fix cell-4
        expect: { state: input-required, contains: [apply_change, cell-4], agents: Tuning Agent }
      - answer: false
        expect: { contains: refused }
      - say: How is cell-4?
        expect: { contains: slow }

  - name: an approved change fixes the cell
    turns:
      - say: Fix cell-2
        expect: { state: input-required, contains: [apply_change, cell-2] }
      - answer: true
        expect: { contains: "| cell-2 | healthy |", max-tokens: 20000 }

  - name: an unknown cell is turned down
    say: Fix cell-999
    expect: { state: rejected }
