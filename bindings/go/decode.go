// Decodes every record of the evidence roots in its arguments into the generated types, and fails
// unless each encodes back to the same values.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"math/big"
	"os"
	"path/filepath"

	"example/audit"
)

// The first pattern that a file matches determines its type.
var kinds = []struct {
	pattern   string
	newRecord func() any
}{
	{"audit/security.jsonl", func() any { return new(audit.SecurityEvent) }},
	{"audit/*.jsonl", func() any { return new(audit.FlatToolEvent) }},
	{"snapshot/metadata.jsonl", func() any { return new(audit.Snapshot) }},
	{"debug/checkpoints.jsonl*", func() any { return new(audit.Checkpoint) }},
	{"debug/traces.jsonl*", func() any { return new(audit.Span) }},
}

func main() {
	seen := map[string]bool{}
	for _, kind := range kinds {
		count := 0
		for _, root := range os.Args[1:] {
			for _, file := range must(filepath.Glob(filepath.Join(root, kind.pattern))) {
				if !seen[file] {
					seen[file] = true
					count += decodeFile(file, kind.newRecord)
				}
			}
		}
		if count == 0 {
			log.Fatalf("no record found in %s", kind.pattern)
		}
		fmt.Printf("decoded %d records as %T\n", count, kind.newRecord())
	}
}

func decodeFile(file string, newRecord func() any) (count int) {
	for line := range bytes.Lines(must(os.ReadFile(file))) {
		count++
		log.SetPrefix(fmt.Sprintf("%s:%d: ", file, count))
		written := must(json.Marshal(decode(line, newRecord())))
		if !isEqual(*decode(line, new(any)), *decode(written, new(any))) {
			log.Fatalf("the record is re-encoded as %s", written)
		}
	}
	return count
}

// Without UseNumber, a large integer in a free-form object would be rounded.
func decode[T any](line []byte, target T) T {
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	return must(target, decoder.Decode(target))
}

func isEqual(original, written any) bool {
	switch original := original.(type) {
	case map[string]any:
		// `omitempty` leaves out an empty object.
		members, _ := written.(map[string]any)
		for key, value := range original {
			if !isEqual(value, members[key]) {
				return false
			}
		}
		return len(members) <= len(original)
	case []any:
		items, _ := written.([]any)
		for index, item := range original {
			if index >= len(items) || !isEqual(item, items[index]) {
				return false
			}
		}
		return len(items) == len(original)
	case json.Number:
		other, _ := written.(json.Number)
		before, _ := new(big.Rat).SetString(original.String())
		after, isNumber := new(big.Rat).SetString(other.String())
		return isNumber && before.Cmp(after) == 0
	}
	return original == written
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
