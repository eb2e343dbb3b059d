// Package jsvm is the child process that runs one script, and its protocol.
//
// The child is the host's own executable under the name [Name], which this
// package's initialiser takes over before main. The two take turns on its
// standard streams. The host sends one message, [Start] and from then on a
// [Result]. The child runs until it can go no further, sending what happens, and
// ends its turn with [Idle]. So the host alone keeps the clock and counts the
// calls, and need not trust the child.
package jsvm

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
)

// Name is the child's only argument.
const Name = "turnstate-script"

// A Kind is what a message says.
type Kind byte

// The kinds, and the fields that each uses.
const (
	Start    Kind = iota + 1 // Tool: every name, with commas between; Body: the code
	Result                   // ID; Body: JSON
	Call                     // ID, Tool; Body: the arguments
	Returned                 // Body: JSON
	Failed                   // Body: why, in words
	Idle
)

// A Message goes either way. Both ends are one binary, so there is no version.
type Message struct {
	Kind Kind
	ID   uint32
	Tool string
	Body []byte
}

type header struct {
	Kind           Kind
	ID, Tool, Body uint32 // the last two are lengths
}

// ErrMemory means that a script or a message outgrew [MaxMemory].
var ErrMemory = fmt.Errorf("the script ran out of memory, at the limit of %d MiB; work on less at a time", MaxMemory>>20)

// Size is how much of [MaxMemory] m takes.
func (m Message) Size() int { return len(m.Tool) + len(m.Body) }

// Write sends m.
func Write(w io.Writer, m Message) error {
	if m.Size() > MaxMemory {
		return ErrMemory
	}
	data, err := binary.Append(nil, binary.BigEndian, header{m.Kind, m.ID, uint32(len(m.Tool)), uint32(len(m.Body))})
	if err == nil {
		_, err = w.Write(append(append(data, m.Tool...), m.Body...))
	}
	return err
}

// Read receives a message. It allocates for what arrives, not for what is claimed.
func Read(r io.Reader) (Message, error) {
	var h header
	if err := binary.Read(r, binary.BigEndian, &h); err != nil {
		return Message{}, err
	}
	size := int64(h.Tool) + int64(h.Body)
	if size > MaxMemory {
		return Message{}, ErrMemory
	}
	data, err := io.ReadAll(io.LimitReader(r, size))
	if err != nil {
		return Message{}, err
	}
	if int64(len(data)) < size {
		return Message{}, io.ErrUnexpectedEOF
	}
	return Message{Kind: h.Kind, ID: h.ID, Tool: string(data[:h.Tool]), Body: data[h.Tool:]}, nil
}

// greeting is the child's first byte. What comes before it was printed by the
// initialiser of some other package.
const greeting = 0

// Await skips to the child's first message.
func Await(r *bufio.Reader) error {
	for {
		if b, err := r.ReadByte(); err != nil || b == greeting {
			return err
		}
	}
}
