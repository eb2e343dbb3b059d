// Package environment says where a turn runs, and with which variables. It
// proves that before any work starts, or refuses.
package environment
