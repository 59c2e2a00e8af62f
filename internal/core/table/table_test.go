package table

import "testing"

func TestRender(t *testing.T) {
	for name, c := range map[string]struct {
		table Table
		rows  [][]Cell
		want  string
	}{
		"wide characters": {
			rows: [][]Cell{{{Text: "東京"}, {Text: "a"}}, {{Text: "Paris"}, {Text: "b"}}, {{Text: "🚀"}, {Text: "c"}}},
			want: "東京   a\nParis  b\n🚀     c\n",
		},
		"combining marks": {
			rows: [][]Cell{{{Text: "cafe\u0301"}, {Text: "a"}}, {{Text: "cafe"}, {Text: "b"}}},
			want: "cafe\u0301  a\ncafe  b\n",
		},
		"colours": {
			rows: [][]Cell{{{"Failed", Red}, {Text: "a"}}, {{"Succeeded", Green}, {Text: "b"}}},
			want: "\x1b[31mFailed\x1b[0m     a\n\x1b[32mSucceeded\x1b[0m  b\n",
		},
		"control characters": {
			rows: [][]Cell{{{Text: "\x1b[H"}, {Text: "a"}}, {{Text: "x\ny"}, {Text: "b"}}},
			want: "\\x1b[H  a\nx y     b\n",
		},
		"empty cells": {
			rows: [][]Cell{{{Text: "a"}, {}, {}}, {{}, {}, {Text: "b"}}},
			want: "a\n     b\n",
		},
		"a gap and a least width": {
			table: Table{Gap: 3, MinWidths: map[int]int{0: 4}},
			rows:  [][]Cell{{{Text: "a"}, {Text: "b"}}},
			want:  "a      b\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, row := range c.rows {
				c.table.Add(row...)
			}
			if got := c.table.Render(true); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWidth(t *testing.T) {
	for text, want := range map[string]int{
		"": 0, "abc": 3, "├─ …": 4, "ＡＢ": 4, "ｱ": 1, "한": 2, "\u1112\u1161\u11ab": 2, "か\u3099": 2, "a\u200bb": 2, "a\u00adb": 3,
	} {
		if got := Width(text); got != want {
			t.Errorf("%q takes %d columns, want %d", text, got, want)
		}
	}
}

func TestTruncate(t *testing.T) {
	for text, want := range map[string]string{
		"abcd": "abcd", "abcde": "abc…", "東京": "東京", "東京都": "東…", "abe\u0301de": "abe\u0301…",
	} {
		if got := Truncate(text, 4); got != want {
			t.Errorf("%q is cut to %q, want %q", text, got, want)
		}
	}
}
