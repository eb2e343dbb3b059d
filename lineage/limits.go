package lineage

// maxSegments stops a supervisor that restarts one turn for ever.
const maxSegments = 10_000
