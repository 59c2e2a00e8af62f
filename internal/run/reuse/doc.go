// Package reuse finds an earlier success that lets a task be skipped. Each run has a [Finder], which looks in two places:
//
//   - The journal of the run that is being resumed (resume.go).
//   - The namespace's CacheEntries (cache.go), if the task is cached.
//
// The hard case is a task that mounts a PersistentVolumeClaim, called a claim here. Suppose that run 1 builds commit A
// onto a claim, and run 2 then builds commit B into the same folder. A resume of run 1 must build again, although its
// inputs are the same. So Weft tracks each writable mount as an engine.Write, and a later write invalidates a success:
//
//   - A resume reads the writes of other runs when it starts, from their journals (other_runs.go), from the tasks of
//     their PipelineRuns (parent.go) and, for runs that were deleted, from ClaimHistories (claimhistory.go).
//   - The cache is updated by the run that writes. Before it creates the child, it marks the affected entries as
//     unusable (backlog.go, cache_write.go). A run that stores an entry first reads the writes that are going on (concurrent.go).
//   - A retry, and a resume for what comes after its start, take the other runs from the ClaimHistories (concurrent.go).
//   - All ask package podwrites about the pods that no run reports, such as a native Pipeline's.
//
// If a success cannot be proven to be the same work, the task runs, and engine.Match.Why tells the user the reason.
package reuse
