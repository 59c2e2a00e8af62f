// Package chaos breaks the test cluster while runs of every kind are going, and checks from outside that the promises
// of docs/operate/reliability.md hold. Run it with make chaos.
package chaos
