package pickle

// What the tests outside this package need of it. They lie outside because they read recordings through testkit.
var (
	LoadWithGopickle = load
	Spell            = spell
)
