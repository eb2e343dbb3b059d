package upkeep

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"io"
	"time"

	"github.com/turnstate/turnstate/requestlog"
)

// exportVersion is the version of the line format. Records have their own.
const exportVersion = 1

type lineType string

// An export is a header, each session's records in order, and a trailer. A chain
// cannot show that it has lost its end, so the trailer does.
const (
	headerLine  lineType = "export"
	recordLine  lineType = "record"
	trailerLine lineType = "end"
)

type line struct {
	Type    lineType             `json:"type"`
	Version int                  `json:"version,omitempty"`
	Session requestlog.SessionID `json:"session,omitempty"`
	Seq     requestlog.Seq       `json:"seq,omitempty"`
	Time    time.Time            `json:"time,omitzero"`
	Records int                  `json:"records,omitempty"`
	Digest  string               `json:"digest,omitempty"`
	Frame   []byte               `json:"frame,omitempty"`
}

func lineOf(f requestlog.Frame) line {
	return line{
		Type: recordLine, Session: f.Session(), Seq: f.Seq(), Time: f.Time(), Digest: f.Checkpoint().Digest.String(), Frame: f.Bytes(),
	}
}

// A tally counts the records of an export, and takes SHA-256 over their digests.
type tally struct {
	records int
	sum     hash.Hash
}

func newTally() *tally { return &tally{sum: sha256.New()} }

func (t *tally) add(f requestlog.Frame) {
	digest := f.Checkpoint().Digest
	t.sum.Write(digest[:])
	t.records++
}

func (t *tally) trailer() line {
	return line{Type: trailerLine, Records: t.records, Digest: hex.EncodeToString(t.sum.Sum(nil))}
}

// Export writes the named sessions, or all, as JSON Lines. It stops at a record
// that does not verify, and then what it wrote cannot be imported.
func (j *Job) Export(ctx context.Context, store requestlog.Store, w io.Writer, ids ...requestlog.SessionID) error {
	heads, err := headsOf(ctx, store, ids...)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	enc, t := json.NewEncoder(out), newTally()
	if err := enc.Encode(line{Type: headerLine, Version: exportVersion}); err != nil {
		return err
	}
	for _, head := range heads {
		err := j.copySession(ctx, store, head, func(f requestlog.Frame) error {
			t.add(f)
			return enc.Encode(lineOf(f))
		})
		if err != nil {
			return err
		}
	}
	if err := enc.Encode(t.trailer()); err != nil {
		return err
	}
	return out.Flush()
}
