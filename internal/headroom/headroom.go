// Package headroom paces the garbage collector for a heap that is either very small or mostly in use.
package headroom

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// garbage is how much may be allocated between two collections, where the percentages allow.
const (
	garbage                   = 16 << 20
	leastPercent, mostPercent = 25, 400
)

// Keep sets GOGC anew after each collection. No one value serves: with a quick provider the heap
// is so small that 100 collects many times a second, and with thousands of slow calls it doubles the memory.
func Keep() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	live := uint64(1)
	for _, s := range samples {
		live += s.Value.Uint64()
	}
	debug.SetGCPercent(int(min(max(100*garbage/live, leastPercent), mostPercent)))
	runtime.AddCleanup(new(*byte), func(struct{}) { Keep() }, struct{}{})
}
