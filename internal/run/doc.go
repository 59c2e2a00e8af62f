// Package run has no code. The packages beneath it execute a compiled plan on a cluster: they create its children,
// store its journal and write its status. Code belongs here if every kind's runs need it and it talks to the API server.
// Nothing here imports a kind, and the decisions about what runs next belong in core/engine.
//
// The packages are:
//
//   - runner drives one run, a pass at a time. Start reading there.
//   - tracker follows each child of a run from its launch until it has stopped.
//   - child makes the API calls for each kind of child, and remote those for children on other clusters.
//   - podio dials the agent in a child's pod, and reads the end of its log.
//   - archivecheck asks an artifact store whether it still has a success's outputs.
//   - resolve answers a plan's look-ups, such as that of a Graph by its name.
//   - journal stores the engine's records, from which a restarted controller rebuilds the run.
//   - status writes the CustomRun's status, and telemetry its events, metrics and traces.
//   - controls reads what a user asks of a run, such as a cancel or a pause.
//   - lock takes and releases the slots of Semaphores.
//   - reuse finds earlier successes in the cache, or in the run that is being resumed.
//   - sizelimit rejects a child that would be too large to run.
package run
