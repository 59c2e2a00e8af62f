package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// collectSoonerWhenLarge keeps garbage from doubling a large heap, as Go allows by default. Such a heap is mostly the
// text of results, which has no pointers and costs a collection little. An operator's own GOGC is left alone.
func collectSoonerWhenLarge() {
	const large, usual, sooner = 128 << 20, 100, 40
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for range time.Tick(time.Second) {
		if metrics.Read(live); live[0].Value.Uint64() > large {
			debug.SetGCPercent(sooner)
		} else {
			debug.SetGCPercent(usual)
		}
	}
}
