package allocator

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"gpumem/internal/units"
)

const mib = units.MiB

func configOf(t testing.TB, conf string) Config {
	t.Helper()
	settings, err := Parse(conf)
	if err != nil {
		t.Fatal(err)
	}
	return Config{Settings: settings}
}

func TestOneRequestIntoAnEmptyAllocator(t *testing.T) {
	for _, c := range []struct {
		conf                         string
		request, allocated, reserved int64
	}{
		{"", 1, 512, 2 * mib},
		{"", mib, mib, 2 * mib},
		{"", mib + 1, mib + 512, 20 * mib},
		{"", 10 * mib, 10 * mib, 10 * mib},
		{"", 11 * mib, 12 * mib, 12 * mib}, // a rest of 1 MiB is not split off
		{"expandable_segments:True", 21 * mib, 21 * mib, 40 * mib},
		{"roundup_power2_divisions:4", 1200, 1536, 2 * mib},
		{"roundup_power2_divisions:4", 130 * mib, 160 * mib, 160 * mib},
		{"large_segment_size_mb:64", 2 * mib, 2 * mib, 64 * mib},
	} {
		a := New(configOf(t, c.conf))
		if _, ok := a.Malloc(Request{Size: c.request}); !ok || a.Allocated != c.allocated || a.Reserved != c.reserved {
			t.Errorf("%+v: got %+v", c, a.Counters)
		}
	}
}

func TestReuseOfACachedBlock(t *testing.T) {
	for _, c := range []struct {
		conf   string
		stream int
		size   int64
		reused bool
	}{
		{"", 0, 30 * mib, true},
		{"", 1, 30 * mib, false},
		{"", 0, 512, false},
		{"max_split_size_mb:128", 0, 30 * mib, false},
		{"max_split_size_mb:128", 0, 190 * mib, true},
		{"max_split_size_mb:128", 0, 150 * mib, false},
		{"max_split_size_mb:128,max_non_split_rounding_mb:64", 0, 150 * mib, true},
	} {
		a := New(configOf(t, c.conf))
		a.Malloc(Request{Size: 200 * mib})
		a.Free(0)
		if a.Malloc(Request{Stream: c.stream, Size: c.size}); (a.Reserved == 200*mib) != c.reused {
			t.Errorf("%+v: reserved %d MiB", c, a.Reserved/mib)
		}
	}
}

func TestTiesGoToTheLowerAddressOrTheOlderSegment(t *testing.T) {
	for tie, want := range map[TieBreak]int{ByAddress: 1, BySegmentAge: 0} {
		a := New(Config{Settings: Default(), TieBreak: tie})
		var addresses [2]uint64
		for i := range addresses {
			addresses[i], _ = a.Malloc(Request{Tensor: i, Size: 40 * mib})
		}
		a.Free(0)
		a.Free(1)
		if got, _ := a.Malloc(Request{Size: 40 * mib}); got != addresses[want] {
			t.Errorf("tie-break %d chose %#x of %#x", tie, got, addresses)
		}
	}
}

func TestAPinnedHoleFailsUnlessSegmentsExpand(t *testing.T) {
	for conf, want := range map[string]bool{"": false, "expandable_segments:True": true} {
		config := configOf(t, conf)
		config.Room = 600 * mib
		a := New(config)
		a.Malloc(Request{Size: 400 * mib})
		a.Free(0)
		a.Malloc(Request{Tensor: 1, Size: 40 * mib})
		if _, ok := a.Malloc(Request{Size: 500 * mib}); ok != want {
			t.Errorf("%q: served is %v", conf, ok)
		}
	}
}

func TestGarbageIsCollectedOnlyUnderACap(t *testing.T) {
	for limit, want := range map[int64]int64{0: 1300 * mib, 1400 * mib: 700 * mib} {
		config := configOf(t, "garbage_collection_threshold:0.4")
		config.Cap = limit
		a := New(config)
		a.Malloc(Request{Size: 600 * mib})
		a.Free(0)
		if a.Malloc(Request{Size: 700 * mib}); a.Reserved != want || a.Retries != 0 {
			t.Errorf("cap %d: %+v", limit, a.Counters)
		}
	}
}

func TestHoldingNothingCallsNoDriver(t *testing.T) {
	if a := New(Config{Settings: Default()}); !a.Hold(0) || a.DriverCalls != 0 {
		t.Errorf("got %+v", a.Counters)
	}
}

// checkBlocks holds the invariants: blocks tile their segments, free ones never touch, and every counter is their sum.
func checkBlocks(t *testing.T, a *Allocator) {
	t.Helper()
	var allocated, reserved int64
	inSets := 0
	for i, b := range a.blocks {
		id, next := blockID(i), a.blocks[b.next]
		switch {
		case b.state == retired:
			continue
		case b.size <= 0, b.prev == 0 && b.address != b.base:
			t.Fatalf("%+v does not start its segment, or is empty", b)
		case b.next != 0 && (next.prev != id || next.address != b.address+uint64(b.size) || next.state == retired):
			t.Fatalf("%+v is not followed by %+v", b, next)
		case b.next != 0 && b.state == next.state && (b.state == free || b.state == unmapped):
			t.Fatalf("%+v was not merged with %+v", b, next)
		case b.state == live:
			allocated += b.size
		case b.state != pending:
			set, e := a.setOf(id)
			if inSets++; set.at(set.seek(&e)) == nil || *set.at(set.seek(&e)) != e {
				t.Fatalf("%+v is not in its set", b)
			}
		}
		if b.state != unmapped {
			reserved += b.size
		}
	}
	for _, c := range a.caches {
		for _, set := range []freeSet{c.free, c.unmapped} {
			for _, bucket := range set.buckets {
				inSets -= len(bucket)
			}
		}
	}
	if allocated != a.Allocated || reserved != a.Reserved || inSets != 0 || reserved > a.PeakReserved ||
		reserved > a.Room {
		t.Fatalf("blocks give %d allocated, %d reserved and %d stray entries; counters are %+v", allocated, reserved,
			inSets, a.Counters)
	}
}

func TestRandomWorkKeepsTheInvariants(t *testing.T) {
	for _, conf := range []string{
		"", "expandable_segments:True", "max_split_size_mb:32", "roundup_power2_divisions:2",
		"garbage_collection_threshold:0.5",
		"expandable_segments:True,max_split_size_mb:64,large_segment_size_mb:32",
	} {
		for seed := range uint64(4) {
			t.Run(fmt.Sprint(conf, "/", seed), func(t *testing.T) {
				config, random := configOf(t, conf), rand.New(rand.NewPCG(seed, 0))
				config.Room, config.Cap, config.TieBreak = 1500*mib, 1400*mib, TieBreak(seed%2)
				a, held := New(config), map[int]bool{}
				for range 3000 {
					switch tensor, roll := random.IntN(150), random.IntN(100); {
					case roll == 0:
						a.EmptyCache()
					case !held[tensor]:
						_, held[tensor] = a.Malloc(
							Request{
								Tensor: tensor,
								Stream: random.IntN(2),
								Size:   1 + random.Int64N(1<<(17+random.IntN(12))),
							},
						)
					case roll < 20:
						a.Defer(tensor)
					default:
						a.Free(tensor)
						held[tensor] = false
					}
					checkBlocks(t, a)
				}
				for tensor := range len(a.owners.pages) * tensorsInAPage {
					a.Free(tensor)
				}
				if a.EmptyCache(); a.Reserved != 0 || a.Retries == 0 {
					t.Errorf("want nothing left, after some pressure; got %+v", a.Counters)
				}
			})
		}
	}
}

func TestThousandsOfHolesStayInOrder(t *testing.T) {
	a, random := New(Config{Settings: Default(), Room: units.TiB}), rand.New(rand.NewPCG(1, 0))
	const tensors = 20 * bucketSize
	for i := range tensors {
		a.Malloc(Request{Tensor: i, Size: 1 + random.Int64N(64<<10)})
	}
	for _, i := range random.Perm(tensors)[:tensors/2] {
		a.Free(i)
	}
	checkBlocks(t, a)
}

// BenchmarkReplace frees one block and asks for another. Its time must grow with the logarithm of the blocks alive.
func BenchmarkReplace(b *testing.B) {
	for _, conf := range []string{"", "expandable_segments:True"} {
		for _, alive := range []int{1000, 10_000, 100_000} {
			b.Run(fmt.Sprint(conf, "/", alive), func(b *testing.B) {
				a, random := New(configOf(b, conf)), rand.New(rand.NewPCG(1, 0))
				for i := range alive {
					a.Malloc(Request{Tensor: i, Size: 1 + random.Int64N(4*mib)})
				}
				for b.Loop() {
					tensor := random.IntN(alive)
					a.Free(tensor)
					a.Malloc(Request{Tensor: tensor, Size: 1 + random.Int64N(4*mib)})
				}
			})
		}
	}
}
