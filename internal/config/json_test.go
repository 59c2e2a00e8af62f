package config_test

import (
	"encoding/json"
	"testing"
	"time"

	"weft.dev/weft/internal/config"
)

func TestStoredSettingsHaveARemoteGrace(t *testing.T) {
	for name, test := range map[string]struct {
		stored string
		want   time.Duration
	}{
		"stored before the setting existed": {`{"parallelism": 7}`, 2 * time.Minute},
		"stored with it":                    {`{"parallelism": 7, "remoteGrace": 5000000000}`, 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			var got config.Settings
			if err := json.Unmarshal([]byte(test.stored), &got); err != nil || got.RemoteGrace != test.want || got.Parallelism != 7 {
				t.Errorf("got %+v and %v, want a grace of %s", got, err, test.want)
			}
		})
	}
}
