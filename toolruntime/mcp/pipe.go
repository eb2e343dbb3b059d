package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/turnstate/turnstate/internal/input/textfile"
)

var errFlood = fmt.Errorf("it went over the limit of %d bytes for one answer, or for other output between two", maxMessage)

// A pipe is the SDK's connection to a process. Unlike the SDK's own, it skips
// lines that are not messages, since servers do log there, and it bounds them.
// It drops notifications unread: they may reveal a hidden call.
type pipe struct {
	stdin, stdout *os.File
	lines         *bufio.Scanner
	chatter       int // bytes since the last answer

	flooded     atomic.Bool
	listChanged atomic.Bool
	awaited     sync.Map // jsonrpc.ID to *exchange
	writing     sync.Mutex
}

// An exchange, as the value of exchangeKey in a request's context, follows that
// request through the pipe.
type exchange struct {
	// answer gets the answer as it came. The SDK would round its large numbers, and
	// refuse new kinds of content.
	answer chan *jsonrpc.Response
	// cancelled gets a value once the server has been told to cancel the request.
	cancelled chan struct{}
}

type exchangeKey struct{}

func newExchange() *exchange {
	return &exchange{make(chan *jsonrpc.Response, 1), make(chan struct{}, 1)}
}

// offer sends a value if there is room for it.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func newPipe(stdin, stdout *os.File) *pipe {
	return &pipe{stdin: stdin, stdout: stdout, lines: textfile.NewScanner(stdout, maxMessage)}
}

func (p *pipe) Connect(context.Context) (sdk.Connection, error) { return p, nil }

func (p *pipe) SessionID() string { return "" }

func (p *pipe) Close() error {
	_, _ = p.stdin.Close(), p.stdout.Close() // either may be closed already
	return nil
}

func (p *pipe) Read(context.Context) (jsonrpc.Message, error) {
	for p.chatter <= maxMessage && p.lines.Scan() {
		p.chatter += len(p.lines.Bytes()) + 1
		switch m := messageOf(p.lines.Bytes()).(type) {
		case *jsonrpc.Response:
			awaiting, ok := p.awaited.LoadAndDelete(m.ID)
			if ok {
				if x := awaiting.(*exchange); x != nil {
					offer(x.answer, m)
				}
				p.chatter = 0
				return m, nil
			}
		case *jsonrpc.Request:
			if m.IsCall() {
				p.chatter += requestCost
				return m, nil
			}
			if m.Method == "notifications/tools/list_changed" {
				p.listChanged.Store(true)
			}
		}
	}
	p.flooded.Store(p.chatter > maxMessage || errors.Is(p.lines.Err(), bufio.ErrTooLong))
	p.Close() // to free a writer
	return nil, io.EOF
}

// messageOf returns nil for a line that is not a message.
func messageOf(line []byte) jsonrpc.Message {
	if bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")) {
		if m, err := jsonrpc.DecodeMessage(bytes.Clone(line)); err == nil {
			return m
		}
	}
	return nil
}

func (p *pipe) Write(ctx context.Context, m jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(m)
	if err != nil {
		return err
	}
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	switch r, isRequest := m.(*jsonrpc.Request); {
	case isRequest && r.IsCall():
		p.awaited.Store(r.ID, x)
	case isRequest && r.Method == "notifications/cancelled" && x != nil:
		defer offer(x.cancelled, struct{}{})
	}
	p.writing.Lock()
	defer p.writing.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	_, err = p.stdin.Write(append(line, '\n'))
	return err
}
