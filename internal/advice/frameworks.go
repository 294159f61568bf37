package advice

// frameworkWords go by the names in stack's table of frameworks.
var frameworkWords = map[string]map[remedy]words{
	"notebook": {
		"record run": say(
			"To see which lines hold the memory, run the first line before the work, and the second after the error:",
			recordLine, dumpLine),
	},
}
