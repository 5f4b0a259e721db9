// Verifies a seal's log, its checkpoints and proof documents with Go's sumdb packages, by docs/seal-format.md alone.
//
// Usage: verify VERIFIER_KEY log LOG CHECKPOINT...
//
//	verify VERIFIER_KEY proof PROOF...
package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const (
	erasedType = 0
	lineType   = 1
	timeType   = 3
)

var fixedLengths = []int{33, 69, 49, 9}

func unwrap[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func require(condition bool, message string) {
	if !condition {
		log.Fatal(message)
	}
}

func openNote(text string, key string) ([]string, error) {
	opened, err := note.Open([]byte(text), note.VerifierList(unwrap(note.NewVerifier(key))))
	if err != nil {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(opened.Text, "\n"), "\n"), nil
}

// tlog.ParseTree accepts only the origin of Go's own log.
func openCheckpoint(text string, key string) tlog.Tree {
	lines := unwrap(openNote(text, key))
	require(len(lines) == 3, "expected three lines in a checkpoint")
	return tlog.Tree{N: unwrap(strconv.ParseInt(lines[1], 10, 64)), Hash: unwrap(tlog.ParseHash(lines[2]))}
}

func verifyLog(key string, logPath string, checkpointPaths []string) {
	rest, hasHeader := bytes.CutPrefix(unwrap(os.ReadFile(logPath)), []byte("auditline seal 1\n"))
	require(hasHeader, "the log has no header")
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, index := range indexes {
			hashes = append(hashes, stored[index])
		}
		return hashes, nil
	})
	for count := int64(0); len(rest) > 0; count++ {
		var length int
		if int(rest[0]) < len(fixedLengths) {
			length = fixedLengths[rest[0]]
		} else {
			length = 5 + int(binary.BigEndian.Uint32(rest[1:]))
		}
		hash := tlog.RecordHash(rest[:length])
		if rest[0] == erasedType {
			hash = tlog.Hash(rest[1:length])
		}
		stored, rest = append(stored, unwrap(tlog.StoredHashesForRecordHash(count, hash, reader))...), rest[length:]
	}
	for _, path := range checkpointPaths {
		tree := openCheckpoint(string(unwrap(os.ReadFile(path))), key)
		require(unwrap(tlog.TreeHash(tree.N, reader)) == tree.Hash, "the log does not have the root of "+path)
	}
}

// Returns the entry that the proof shows to be in its checkpoint.
func verifyInclusion(text string, key string) []byte {
	body, checkpoint, _ := strings.Cut(text, "\n\n")
	lines, tree := strings.Split(body, "\n"), openCheckpoint(checkpoint, key)
	require(lines[0] == "c2sp.org/tlog-proof@v1", "the proof has no header")
	entry := unwrap(base64.StdEncoding.DecodeString(strings.TrimPrefix(lines[1], "extra ")))
	index := unwrap(strconv.ParseInt(strings.TrimPrefix(lines[2], "index "), 10, 64))
	var path tlog.RecordProof
	for _, line := range lines[3:] {
		path = append(path, unwrap(tlog.ParseHash(line)))
	}
	return unwrap(entry, tlog.CheckRecord(path, tree.N, tree.Hash, index, tlog.RecordHash(entry)))
}

func verifyProof(key string, path string) {
	var document struct {
		Lines     []struct{ Text, Proof string }
		TimeProof string `json:"time_proof"`
		Handovers []string
	}
	require(json.Unmarshal(unwrap(os.ReadFile(path)), &document) == nil && len(document.Lines) > 0, "not a proof")
	for _, handover := range document.Handovers {
		if lines, err := openNote(handover, key); err == nil && lines[0] == "auditline key handover 1" {
			key = lines[4]
		}
	}
	require(verifyInclusion(document.TimeProof, key)[0] == timeType, "expected a time entry")
	for _, line := range document.Lines {
		entry, digest := verifyInclusion(line.Proof, key), sha256.Sum256([]byte(line.Text))
		require(entry[0] == lineType && bytes.Equal(entry[17:49], digest[:]), "a line is not the sealed one")
	}
}

func main() {
	key, paths := os.Args[1], os.Args[3:]
	if os.Args[2] == "log" {
		verifyLog(key, paths[0], paths[1:])
		return
	}
	for _, path := range paths {
		verifyProof(key, path)
	}
}
