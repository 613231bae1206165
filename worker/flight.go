package worker

import (
	"sync"

	"ticketsift/internal/ticket"
)

// flight is one extraction, shared by the held items that would make the same request.
type flight struct {
	key     ticket.Hash
	riders  int
	once    sync.Once
	outcome ticket.Outcome
	err     error
}

// flights keeps a flight from before its items are looked up until after they are stored. So an
// item always finds an earlier twin in one place or the other: here, or in the ledger.
type flights struct {
	mu    sync.Mutex
	byKey map[ticket.Hash]*flight
}

func (fs *flights) join(items []*item) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.byKey == nil {
		fs.byKey = map[ticket.Hash]*flight{}
	}
	for _, it := range items {
		key := it.record.CallKey
		if it.flight = fs.byKey[key]; it.flight == nil {
			it.flight = &flight{key: key}
			fs.byKey[key] = it.flight
		}
		it.flight.riders++
	}
}

func (fs *flights) leave(items []*item) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, it := range items {
		if f := it.flight; f != nil {
			if f.riders--; f.riders == 0 && fs.byKey[f.key] == f {
				delete(fs.byKey, f.key)
			}
		}
	}
}

// forget keeps later items from joining a flight that failed.
func (fs *flights) forget(f *flight) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.byKey[f.key] == f {
		delete(fs.byKey, f.key)
	}
}
