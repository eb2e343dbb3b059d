package jsvm

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"syscall"

	"modernc.org/quickjs"
)

//go:embed prelude.js
var prelude string

func init() {
	if len(os.Args) != 1 || os.Args[0] != Name {
		return
	}
	if _, err := os.Stdout.Write([]byte{greeting}); err == nil {
		fail(serve(listen()))
	}
	syscall.Exit(1)
}

// listen reads even while the script runs, so that one that loops ends with the
// host on a system where nothing else sees to that.
func listen() <-chan Message {
	inbox := make(chan Message)
	go func() {
		for {
			m, err := Read(os.Stdin)
			if err != nil {
				syscall.Exit(0)
			}
			inbox <- m
		}
	}()
	return inbox
}

func send(m Message) {
	if err := Write(os.Stdout, m); errors.Is(err, ErrMemory) {
		fail(err)
	} else if err != nil {
		syscall.Exit(1)
	}
}

// fail ends the process, which no script can catch.
func fail(why error) {
	_ = Write(os.Stdout, Message{Kind: Failed, Body: []byte(why.Error())}) // or the host says that the child died
	syscall.Exit(0)
}

// serve returns only if the script cannot go on. Nothing is freed, since the
// process then ends.
func serve(inbox <-chan Message) error {
	vm, err := newVM()
	if err != nil {
		return fmt.Errorf("the interpreter did not start: %w", err)
	}
	start := <-inbox
	deliver, err := vm.CallValue(prelude, start.Tool, string(start.Body))
	for err == nil {
		if err = drain(vm); err == nil {
			send(Message{Kind: Idle})
			m := <-inbox
			_, err = deliver.Call(quickjs.UndefinedValue, m.ID, string(m.Body))
		}
	}
	// The script's own exceptions go to its promises, and a lack of memory is
	// what is left. The text could be about a result, so it stays in.
	return ErrMemory
}

// drain runs the script until it can go no further.
func drain(vm *quickjs.VM) error {
	const batch = 1 << 20 // after which the library gives up; the host's clock is the judge here
	for {
		switch jobs, err := vm.ExecutePendingJobs(); {
		case jobs == batch:
		case err != nil:
			return err
		default:
			// With its heap full the interpreter drops a promise's reaction in
			// silence, which would pass for a script that waits.
			_, err := vm.Eval("void new ArrayBuffer(1 << 17)", quickjs.EvalGlobal)
			return err
		}
	}
}

// newVM returns an interpreter with no module loader, and no binding but these.
func newVM() (*quickjs.VM, error) {
	if err := limitData(); err != nil {
		return nil, err
	}
	vm, err := quickjs.NewVM()
	if err != nil {
		return nil, err
	}
	vm.SetMemoryLimit(MaxMemory)
	return vm, errors.Join(
		vm.RegisterFunc("host_call", func(id int, tool, args string) {
			send(Message{Kind: Call, ID: uint32(id), Tool: tool, Body: []byte(args)})
		}, false),
		vm.RegisterFunc("host_return", func(value string) { send(Message{Kind: Returned, Body: []byte(value)}) }, false),
		vm.RegisterFunc("host_fail", func(text, stack string) { fail(thrown(text, stack)) }, false),
		vm.RegisterFunc("host_reserve", func() { vm.SetMemoryLimit(MaxMemory + reserve) }, false),
	)
}

// thrown words an exception. Of the stack it tells only the line, since a
// function can be named after hidden data.
func thrown(text, stack string) error {
	switch text {
	case "InternalError: out of memory":
		return ErrMemory
	case "null": // what is thrown when there is no room even for an error
		return fmt.Errorf("%w (or it threw null)", ErrMemory)
	}
	const before = 2 // lines that the function's head takes
	if at := regexp.MustCompile(`<input>:(\d+)`).FindStringSubmatch(stack); at != nil {
		if line, err := strconv.Atoi(at[1]); err == nil && line > before {
			return fmt.Errorf("the script threw, at line %d: %s", line-before, text)
		}
	}
	return fmt.Errorf("the script threw: %s", text)
}
