package graph

import (
	"math"
	"math/big"
	"testing"

	"weft.dev/weft/internal/core/plan"
)

// A range's last item is within its end and the one after is not, in numbers that cannot overflow.
func FuzzForEachRange(f *testing.F) {
	f.Add(int64(1), int64(10), int64(3))
	f.Add(int64(math.MinInt64), int64(math.MaxInt64), int64(2))
	f.Add(int64(math.MaxInt64), int64(math.MinInt64), int64(math.MinInt64))
	f.Fuzz(func(t *testing.T, from, to, step int64) {
		all, err := rangeOf(plan.MapOf(map[string]plan.Value{"from": plan.Int(from), "to": plan.Text(plan.Int(to).Text + "\n"), "step": plan.Int(step)}))
		if (err != nil) != (step == 0) || all.count < 0 {
			t.Fatalf("got %d items, %v", all.count, err)
		}
		if err != nil {
			return
		}
		item := func(index int) *big.Int {
			distance := new(big.Int).Mul(big.NewInt(int64(index)), big.NewInt(step))
			return distance.Add(distance, big.NewInt(from))
		}
		past := func(index int) bool { return item(index).Cmp(big.NewInt(to)) == big.NewInt(step).Sign() }
		if all.count < math.MaxInt && !past(all.count) {
			t.Errorf("it stops after %d items, before %v", all.count, item(all.count))
		}
		if last := all.count - 1; last >= 0 && (past(last) || all.at(last).Text != item(last).String()) {
			t.Errorf("item %d is %s, and counting gives %v", last, all.at(last), item(last))
		}
	})
}
