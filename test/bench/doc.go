// Package bench measures Weft beside its peers on the test cluster. hack/bench.sh runs it, and
// docs/operate/performance.md gives the method.
package bench
