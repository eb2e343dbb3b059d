// Package toolruntime runs tools, and a model that calls them, on one segment
// of package engine. It holds no rule of negotiation.
//
//	rt, err := toolruntime.New(seg, toolruntime.Config{Tools: tools.Files(), Client: askUser})
//	res, err := rt.Run(ctx, model) // res.Status says honestly how the turn ended
//
// A custom tool is a [Func]. A host with a model loop of its own has these duties:
//
//  1. Before each model step call [Runtime.Next], and offer only its tools.
//  2. Give a response with calls to [Runtime.Step], or its calls one by one to
//     [Runtime.Call].
//  3. Give a response with no calls, or the one to a final prompt, to [Runtime.Finish].
//  4. On any error, call [Runtime.End] with it.
package toolruntime
