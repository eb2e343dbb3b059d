package negotiation

import "strings"

// toolActionName is reserved. Its resource is the name of a tool.
const toolActionName = "turnstate.tool"

// ToolAction returns the action of calling a tool. A deny entry for it refuses
// every call of that tool, and there a * in the name matches any text. A grant
// of it means nothing: it never stands in for the approval of a call.
func ToolAction(tool string) Action { return Action{Name: toolActionName, Resource: tool} }

// Tool returns the tool that a names, if a came from [ToolAction].
func (a Action) Tool() (name string, ok bool) { return a.Resource, a.Name == toolActionName }

// forbids reports whether need lies inside the deny entry a.
func (a Action) forbids(need Action) bool {
	if a.Name == toolActionName && need.Name == toolActionName {
		return matchesTool(a.Resource, need.Resource)
	}
	return a == need
}

// matchesTool reports whether name fits pattern, in which only * is special.
func matchesTool(pattern, name string) bool {
	prefix, pattern, wild := strings.Cut(pattern, "*")
	name, fits := strings.CutPrefix(name, prefix)
	if !wild || !fits {
		return fits && name == ""
	}
	parts := strings.Split(pattern, "*")
	for _, part := range parts[:len(parts)-1] {
		_, name, fits = strings.Cut(name, part)
		if !fits {
			return false
		}
	}
	return strings.HasSuffix(name, parts[len(parts)-1])
}
