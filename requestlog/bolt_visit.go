package requestlog

import (
	"cmp"
	"hash/maphash"
	"runtime"
	"sync"

	"github.com/turnstate/turnstate/internal/store/boltfile"
)

// visitors spread frames over a goroutine for each processor. All frames of a
// session go to the same one, which keeps them in order.
type visitors struct {
	seed    maphash.Seed
	each    []visitor
	working sync.WaitGroup
}

type visitor struct {
	run  []Frame // not yet sent
	runs chan []Frame
	err  error
}

func startVisitors(visit func(Frame)) *visitors {
	vs := &visitors{seed: maphash.MakeSeed(), each: make([]visitor, runtime.GOMAXPROCS(0))}
	for i := range vs.each {
		v := &vs.each[i]
		v.runs = make(chan []Frame, visitorBacklog)
		vs.working.Go(func() {
			for run := range v.runs {
				v.err = cmp.Or(v.err, boltfile.Guard(func() error { // the frames lie in the file's map
					for _, f := range run {
						visit(f)
					}
					return nil
				}))
			}
		})
	}
	return vs
}

func (vs *visitors) add(f Frame) {
	v := &vs.each[maphash.Comparable(vs.seed, f.session)%uint64(len(vs.each))]
	if v.run == nil {
		v.run = make([]Frame, 0, visitorRun)
	}
	v.run = append(v.run, f)
	if len(v.run) == visitorRun {
		v.runs <- v.run
		v.run = nil
	}
}

// wait returns once every frame that was added has been visited.
func (vs *visitors) wait() (err error) {
	for i := range vs.each {
		vs.each[i].runs <- vs.each[i].run
		close(vs.each[i].runs)
	}
	vs.working.Wait()
	for i := range vs.each {
		err = cmp.Or(err, vs.each[i].err)
	}
	return err
}
