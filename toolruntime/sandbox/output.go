package sandbox

import (
	"fmt"
	"strings"
)

// An output keeps the start and the end of a stream, in bounded memory.
type output struct {
	head, tail []byte
	size       int64
}

func (o *output) Write(p []byte) (int, error) {
	o.size += int64(len(p))
	room := min(len(p), keptOutput-len(o.head))
	o.head, o.tail = append(o.head, p[:room]...), append(o.tail, p[room:]...)
	if len(o.tail) > 2*keptOutput {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-keptOutput:]...)
	}
	return len(p), nil
}

// widenGap drops from both sides of the cut, if there is one, what safeCut finds
// to be part of a secret.
func (o *output) widenGap(safeCut func(piece string) (start, end int)) {
	if o.size > 2*keptOutput {
		o.tail = o.tail[len(o.tail)-keptOutput:]
		_, end := safeCut(string(o.head))
		start, _ := safeCut(string(o.tail))
		o.head, o.tail = o.head[:end], o.tail[start:]
	}
}

func (o *output) String() string {
	tail, gap := o.tail[max(0, len(o.tail)-keptOutput):], ""
	if cut := o.size - int64(len(o.head)+len(tail)); cut > 0 {
		gap = fmt.Sprintf("\n[%d bytes were cut here, to the limit of %d; write the output to a file to keep it all]\n", cut, 2*keptOutput)
	}
	return strings.ToValidUTF8(string(o.head)+gap+string(tail), "\uFFFD")
}
