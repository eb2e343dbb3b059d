package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCmd) Help() string {
	return `Examples, for the shell's start-up file:

	source <(turnstate completion bash)
	source <(turnstate completion zsh)
	turnstate completion fish | source`
}

// The scripts and the matching are our own. kongplete, the library for this
// parser, would add five modules, was last released in 2023, and does not speak
// the protocol of scripts that users have already saved.
//
// Each script asks the program, and completes a file's name if it offers nothing.
var completions = map[string]string{
	"bash": `_turnstate() { COMPREPLY=($(turnstate complete "${COMP_WORDS[@]:1:COMP_CWORD}")); }
complete -o default -F _turnstate turnstate
`,
	"zsh": `_turnstate() {
  local -a offers=(${(f)"$(turnstate complete "${(@)words[2,CURRENT]}")"})
  if (( $#offers )); then compadd -a offers; else _files; fi
}
compdef _turnstate turnstate
`,
	"fish": `complete -c turnstate -a '(turnstate complete (commandline -opc)[2..] (commandline -ct | string collect -a))'
`,
}

func (c *completionCmd) Run(a *app) error {
	_, err := fmt.Fprint(a.out, completions[c.Shell])
	return err
}

// completeCmd prints the words that could stand for its last argument.
type completeCmd struct {
	Words []string `arg:"" optional:""`
}

func (c *completeCmd) Run(a *app, parsed *kong.Context) error { //nolint:unparam // the parser wants this signature
	if len(c.Words) == 0 {
		return nil
	}
	last := c.Words[len(c.Words)-1]
	for _, offer := range offers(parsed.Model.Node, c.Words[:len(c.Words)-1], last) {
		if offer != "" && strings.HasPrefix(offer, last) {
			a.out.Linef("%s", offer)
		}
	}
	return nil
}

func offers(node *kong.Node, before []string, last string) (words []string) {
	var flag *kong.Flag // whose value comes next
	position := 0
	for _, word := range before {
		flags := slices.Concat(node.AllFlags(true)...)
		child := slices.IndexFunc(node.Children, func(n *kong.Node) bool { return n.Name == word })
		switch i := slices.IndexFunc(flags, func(f *kong.Flag) bool { return "--"+f.Name == word }); {
		case word == "=": // bash splits --flag=value
		case flag != nil:
			flag = nil
		case i >= 0 && !flags[i].IsBool():
			flag = flags[i]
		case child >= 0:
			node = node.Children[child]
		case !strings.HasPrefix(word, "-"):
			position++
		}
	}
	switch {
	case flag != nil:
		return flag.EnumSlice()
	case strings.HasPrefix(last, "-"):
		for _, f := range slices.Concat(node.AllFlags(true)...) {
			words = append(words, "--"+f.Name)
		}
	case position < len(node.Positional):
		return node.Positional[position].EnumSlice()
	}
	for _, child := range node.Children {
		if !child.Hidden {
			words = append(words, child.Name)
		}
	}
	return words
}
