# `npm run eval` runs these on a new network: on the built-in rules, or on the model that MODEL names.
# The engineer asks, and the lead answers. A change lasts, so a case that leaves one cannot be repeated.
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
        as: lead
        expect: { contains: refused }
      - say: How is cell-4?
        expect: { contains: slow }

  - name: a change that makes a cell worse is rolled back
    turns:
      - say: Fix cell-4
        expect: { state: input-required, contains: [apply_change, cell-4] }
      - answer: { approved: true, arguments: { cell: cell-4, setting: bandwidth, value: 10 } }
        as: lead
        expect: { state: input-required, contains: [apply_change, '"value":20'] }
      - answer: true
        as: lead
      - say: How is cell-4?
        expect: { contains: "| cell-4 | slow | 67 Mbps |" }

  - name: an approved change fixes the cell
    turns:
      - say: Fix cell-2
        expect: { state: input-required, contains: [apply_change, cell-2] }
      - answer: true
        as: lead
        expect: { contains: "| cell-2 | healthy |", max-tokens: 20000 }

  - name: an unknown cell is turned down
    say: Fix cell-999
    expect: { state: rejected }
