# What the tuning agent's tools did, seen from the supervisor: `npm run bradk -- eval apps/network-team/approvals.yaml`.
as: engineer
cases:
  - name: a question only reads
    say: How is cell-2?
    expect:
      ran: { agent: monitoring, tool: read_kpis }
      did-not-run: { agent: tuning, tool: apply_change }

  - name: a refused change does not run
    turns:
      - say: Fix cell-4
        expect: { state: input-required, did-not-run: apply_change }
      - answer: { approved: false, reason: Not before midnight }
        as: lead
        expect: { ran: { agent: tuning, tool: read_kpis }, did-not-run: apply_change }

  - name: the lead's edit runs, and not the proposal
    turns:
      - say: Fix cell-2
        expect: { state: input-required, did-not-run: apply_change }
      - answer: { approved: true, arguments: { cell: cell-2, setting: tilt, value: 5 } }
        as: lead
        expect:
          ran-after-approval: { agent: tuning, tool: apply_change, by: lead, times: 1 }
          ran: { tool: apply_change, args: { value: 5 } }
          did-not-run: { tool: apply_change, args: { value: 6 } }
