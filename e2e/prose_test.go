package e2e

import (
	"math/rand/v2"
	"strings"
)

// prose is about size bytes of paragraphs that never repeat, because omp takes repetition for a stuck model.
func prose(size int) string {
	random := rand.New(rand.NewPCG(uint64(size), 1))
	var text strings.Builder
	for words := 1; text.Len() < size; words++ {
		for range 2 + random.IntN(8) {
			text.WriteByte(byte('a' + random.IntN(26)))
		}
		if words%60 == 0 {
			text.WriteString(".\n\n")
		} else {
			text.WriteByte(' ')
		}
	}
	return text.String() + "end."
}
