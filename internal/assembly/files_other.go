//go:build !unix

package assembly

import "math"

func openFileLimit() int { return math.MaxInt32 }
