definedAt: 1000
faults:
- {does: second leader, "on": create journals, after: 300, for: 1500}
- {does: stall the watch, "on": create journals, after: 400, for: 4000}
- {does: refuse, "on": status customruns, nth: 2, for: 1000}
runs:
- graph:
    tasks:
    - {name: a, locks: [a]}
    - {name: b, locks: [a], after: [a], takes: 6000}
seed: 1
