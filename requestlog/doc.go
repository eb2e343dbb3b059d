// Package requestlog is the durable log: its records, the hash chain that
// links them, the [Store] that keeps them, and the bbolt store.
//
// Most programs need only its ids, such as [SessionID], its errors, and [Record]
// for watching a session. Package engine writes all new history. [Codec] and
// [Frame] are for that package and for authors of a store.
//
// A session's history is a chain of [Record] values. A [Codec] seals
// each into a [Frame], whose bytes a store keeps and never changes, and opens
// it again. A store knows frames, not kinds, and never holds the key.
//
// Whoever reads a store directly has two duties:
//
//  1. Open each frame with the codec before trusting anything in it.
//  2. Fold the records with package lineage, which checks the links between them.
package requestlog
