// Package openai is a model on any OpenAI-compatible Chat Completions server.
//
//	model, err := openai.New(openai.Config{BaseURL: "http://localhost:11434/v1", Model: "qwen3"})
//	res, err := rt.Run(ctx, model)
//
// Servers differ in the histories that they accept, so each request is made
// valid as it is sent. The log is not changed.
//
// A response is streamed, and used only once it is whole. One that was cut off
// is an error, which leaves the turn unfinished. A failure that may pass is
// retried five times in all, and a rate limit for over a minute. The error for
// a prompt that is too long wraps [toolruntime.ErrContextFull].
//
// Reasoning and signatures are kept as [toolruntime.Opaque] parts, and go back
// to the model that gave them. No redirect is followed, and no error holds the
// key. The file docs/models.md has the details.
package openai
