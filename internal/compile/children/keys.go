package children

import (
	"strconv"

	"weft.dev/weft/internal/core/plan"
)

// Keys names each iteration by its item, so that a resume finds it wherever it is in the list.
func Keys(items []plan.Value) []string {
	keys := make([]string, len(items))
	for i, item := range items {
		keys[i] = item.String()
	}
	NumberRepeats(keys)
	return keys
}

// NumberRepeats makes keys unique: a, a#2, a#3. The first use of a key always keeps it, so a repeat skips a number if the
// list has a key such as a#2 of its own.
func NumberRepeats(keys []string) {
	uses := make(map[string]int, len(keys))
	for _, key := range keys {
		uses[key] = 0
	}
	for i, key := range keys {
		uses[key]++
		for ; uses[key] > 1; uses[key]++ {
			keys[i] = key + "#" + strconv.Itoa(uses[key])
			if _, taken := uses[keys[i]]; !taken {
				break
			}
		}
	}
}
