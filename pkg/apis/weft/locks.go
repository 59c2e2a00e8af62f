package weft

// OverflowAnnotation lists, on a CustomRun, its tickets that wait behind a Semaphore's full queue. Weft alone sets it.
const OverflowAnnotation = GroupName + "/overflow"
