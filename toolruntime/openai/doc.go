// Package openai is a model on any OpenAI-compatible Chat Completions server.
//
//	model, err := openai.New(openai.Config{BaseURL: "http://localhost:11434/v1", Model: "qwen3"})
//	res, err := rt.Run(ctx, model)
//
// A response is streamed, and used only once it is whole. One that breaks off
// or stalls for five minutes is asked for again, as is one with the status 408,
// 429 or 5xx: five attempts in all, with waits that grow or follow Retry-After.
//
// Reasoning and signatures are kept as [toolruntime.Opaque] parts, and go back
// unchanged to the model that gave them. No redirect is followed, and no error
// holds the key.
package openai
