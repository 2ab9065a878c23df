// Package protocol lets a test put questions to a Go program.
//
// For each {"question": ..., "cases": [...]} that it reads, the program writes one line: a list of {"answer": ...} or
// {"error": "..."}, one for each case. A new question is a new file that calls Register from its init function.
package protocol

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
)

type reply struct {
	Answer any    `json:"answer"`
	Error  string `json:"error,omitempty"`
}

var questions = map[string]func(json.RawMessage) (any, error){}

// Register makes answer the judge of one case of the named question.
func Register[Case, Answer any](question string, answer func(Case) (Answer, error)) {
	questions[question] = func(raw json.RawMessage) (any, error) {
		var asked Case
		if err := json.Unmarshal(raw, &asked); err != nil {
			return nil, fmt.Errorf("reading the case: %w", err)
		}
		return answer(asked)
	}
}

// Serve answers questions until its input ends.
func Serve() {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for in.More() {
		var request struct {
			Question string
			Cases    []json.RawMessage
		}
		if err := in.Decode(&request); err != nil {
			log.Fatalf("reading a question: %v", err)
		}
		judge := questions[request.Question]
		if judge == nil {
			log.Fatalf("%q is not one of %v", request.Question, slices.Sorted(maps.Keys(questions)))
		}
		replies := make([]reply, len(request.Cases))
		for i, asked := range request.Cases {
			if answer, err := judge(asked); err != nil {
				replies[i].Error = err.Error()
			} else {
				replies[i].Answer = answer
			}
		}
		if err := out.Encode(replies); err != nil {
			log.Fatalf("writing the answers: %v", err)
		}
	}
}
