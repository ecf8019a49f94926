package ansible

// These are for the tests in package ansible_test.
var (
	NewWatchingEvery = newAnsible
	ParseLimit       = parseLimit
)
