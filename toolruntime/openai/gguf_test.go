//go:build llama

package openai

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// chatTemplate is the common ChatML form, with calls as JSON between tags.
const chatTemplate = `{%- if tools %}<|im_start|>system
Call a tool as <tool_call>
{"name": NAME, "arguments": OBJECT}
</tool_call>. The tools are:{% for t in tools %}{{ t | tojson }}{% endfor %}<|im_end|>
{% endif %}{% for m in messages %}{% if m.role == "tool" %}<|im_start|>user
<tool_response>{{ m.content }}</tool_response>{% else %}<|im_start|>{{ m.role }}
{% if m.content %}{{ m.content }}{% endif %}{% if m.tool_calls %}{% for c in m.tool_calls %}<tool_call>
{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}
</tool_call>{% endfor %}{% endif %}{% endif %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}`

// tinyModel returns a GGUF file of a one-layer model whose weights are set by hand.
// It says one token and stops: "Done." if its prompt holds a tool's result, and
// otherwise a call that reads the file "notes".
func tinyModel() []byte {
	const (
		width                            = 32
		normal, control, whole, byteType = 1, 3, 4, 6 // types of token
		eos, result, call, done          = 2, 3, 4, 5 // tokens
		always, isResult, said, seen     = 0, 1, 2, 3 // dimensions
	)
	tokens := []string{"<unk>", "<s>", "<|im_end|>", "</tool_response>", "<tool_call>\n" + `{"name": "read_file", "arguments": {"path": "notes"}}` + "\n</tool_call>", "Done.", "▁"}
	types := []int32{2, control, control, whole, normal, normal, normal}
	for b := range 256 {
		tokens, types = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(types, byteType)
	}

	var g gguf
	g.text("general.architecture", "llama")
	g.text("tokenizer.ggml.model", "llama")
	g.text("tokenizer.chat_template", chatTemplate)
	for name, n := range map[string]uint32{
		"llama.context_length": 16384, "llama.embedding_length": width, "llama.feed_forward_length": width, "llama.block_count": 1,
		"llama.attention.head_count": 1, "tokenizer.ggml.eos_token_id": eos,
	} {
		g.key(name, ggufUint32)
		g.keys = put(g.keys, n)
	}
	g.key("llama.attention.layer_norm_rms_epsilon", ggufFloat32)
	g.keys = put(g.keys, float32(1e-5))
	g.list("tokenizer.ggml.token_type", ggufInt32, len(types))
	g.keys = put(g.keys, types)
	g.list("tokenizer.ggml.tokens", ggufString, len(tokens))
	for _, token := range tokens {
		g.keys = putText(g.keys, token)
	}

	matrix := func(rows int, cells map[[2]int]float32) []float32 {
		m := make([]float32, rows*width)
		for at, value := range cells {
			m[at[0]*width+at[1]] = value
		}
		return m
	}
	embedding := map[[2]int]float32{{result, isResult}: 1, {call, said}: 1, {done, said}: 1}
	for token := range tokens {
		embedding[[2]int{token, always}] = 1
	}
	g.tensor("token_embd", matrix(len(tokens), embedding), width, len(tokens))
	// With no queries or keys, attention is the mean over the prompt.
	g.tensor("blk.0.attn_v", matrix(width, map[[2]int]float32{{0, isResult}: 100}), width, width)
	g.tensor("blk.0.attn_output", matrix(width, map[[2]int]float32{{seen, 0}: 1000}), width, width)
	g.tensor("output", matrix(len(tokens), map[[2]int]float32{{call, always}: 5, {done, seen}: 1, {eos, said}: 10000}), width, len(tokens))
	for _, name := range []string{"attn_q", "attn_k", "ffn_gate", "ffn_up", "ffn_down"} {
		g.tensor("blk.0."+name, matrix(width, nil), width, width)
	}
	for _, name := range []string{"blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"} {
		g.tensor(name, slices.Repeat([]float32{1}, width), width)
	}
	return g.bytes()
}

// A gguf builds the three sections of a file in that format.
type gguf struct {
	keyCount, tensorCount uint64
	keys, tensors, data   []byte
}

const (
	ggufUint32, ggufInt32, ggufFloat32, ggufString, ggufArray uint32 = 4, 5, 6, 8, 9

	ggufVersion, ggufAlignment = 3, 32
)

func put[V any](b []byte, value V) []byte {
	b, err := binary.Append(b, binary.LittleEndian, value)
	if err != nil {
		panic(err)
	}
	return b
}

func putText(b []byte, text string) []byte { return append(put(b, uint64(len(text))), text...) }

func (g *gguf) key(name string, kind uint32) {
	g.keyCount++
	g.keys = put(putText(g.keys, name), kind)
}

func (g *gguf) text(name, value string) {
	g.key(name, ggufString)
	g.keys = putText(g.keys, value)
}

func (g *gguf) list(name string, kind uint32, length int) {
	g.key(name, ggufArray)
	g.keys = put(put(g.keys, kind), uint64(length))
}

func (g *gguf) tensor(name string, values []float32, sizes ...int) {
	g.tensorCount++
	g.tensors = put(putText(g.tensors, name+".weight"), uint32(len(sizes)))
	for _, size := range sizes {
		g.tensors = put(g.tensors, uint64(size))
	}
	g.tensors = put(put(g.tensors, uint32(0)), uint64(len(g.data))) // zero is float32
	g.data = put(g.data, values)
}

func (g *gguf) bytes() []byte {
	b := slices.Concat(put(put(put([]byte("GGUF"), uint32(ggufVersion)), g.tensorCount), g.keyCount), g.keys, g.tensors)
	return slices.Concat(b, make([]byte, -len(b)&(ggufAlignment-1)), g.data)
}
