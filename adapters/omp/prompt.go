package omp

import (
	"ompbot/adapters/harness"
	"ompbot/core"
)

func promptCommand(prompt core.Prompt, sessionDir string) (command, error) {
	// A prompt with a streaming behaviour is right whether or not a run has just ended.
	cmd := command{Type: "prompt", StreamingBehavior: "steer"}
	switch prompt.Mode {
	case core.FollowUp:
		cmd.StreamingBehavior = "followUp"
	case core.Redirect:
		cmd = command{Type: "abort_and_prompt"}
	default:
	}
	message, err := harness.Compose(prompt, sessionDir)
	for _, file := range message.Images {
		cmd.Images = append(cmd.Images, image{Type: "image", MimeType: file.MediaType, Data: file.Data})
	}
	cmd.Message = &message.Text
	return cmd, err
}
