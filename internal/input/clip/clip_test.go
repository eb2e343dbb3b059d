package clip

import "testing"

func TestText(t *testing.T) {
	for _, c := range []struct {
		text  string
		limit int
		want  string
	}{{"abc", 9, "abc"}, {"abc", 2, "ab"}, {"aé", 2, "a"}, {"a\xffb", 3, "ab"}, {"abc", 0, ""}} {
		if got := Text(c.text, c.limit); got != c.want {
			t.Errorf("Text(%q, %d) = %q, want %q", c.text, c.limit, got, c.want)
		}
	}
}
