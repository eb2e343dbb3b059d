// Package acceptance holds tests of the whole product and no code: its promise
// on the real runtime, a real file and real kills; the direction of its imports;
// and the formats and examples that it has published.
package acceptance
