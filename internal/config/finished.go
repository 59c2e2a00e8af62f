package config

import (
	"errors"
	"net/url"
	"time"
)

// Finished are the settings for runs that have finished. They are not stored with a run, so a change counts at once.
type Finished struct {
	// These are the cluster's retention. Nil keeps for ever.
	KeepAfterSuccess, KeepAfterFailure, KeepSucceededPods *time.Duration
	// CloudEventsSink, if set, is the URL that is told of each run's end.
	CloudEventsSink string
}

const sinkKey = "cloud-events-sink"

func (f *Finished) keys() []Key {
	return []Key{
		optionalDuration("retention-after-success", &f.KeepAfterSuccess),
		optionalDuration("retention-after-failure", &f.KeepAfterFailure),
		optionalDuration("retention-succeeded-pods", &f.KeepSucceededPods),
		{sinkKey, func(data map[string]string) error {
			f.CloudEventsSink = data[sinkKey]
			if parsed, err := url.Parse(data[sinkKey]); data[sinkKey] != "" && (err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
				return errors.New(sinkKey + " is not a URL; write one such as http://broker.example/runs")
			}
			return nil
		}},
	}
}

func optionalDuration(name string, target **time.Duration) Key {
	return Key{name, func(data map[string]string) error {
		if data[name] == "" {
			return nil
		}
		*target = new(time.Duration)
		return AtLeast(name, *target, 0).parse(data)
	}}
}
