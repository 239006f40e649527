package core

// maxGoneTemporaries is how many of each user's are remembered.
const maxGoneTemporaries = 1000

// goneTemporaries remembers whose the latest temporary destinations were. Their client may
// create them again when it reconnects. Another user who did would get its replies.
type goneTemporaries struct {
	users  map[Temporary]string
	oldest map[string][]Temporary // by user, so that none can push out another's
}

func (g *goneTemporaries) add(t Temporary, user string) {
	if _, known := g.users[t]; known {
		return
	}
	if g.users == nil {
		g.users, g.oldest = map[Temporary]string{}, map[string][]Temporary{}
	}
	list := g.oldest[user]
	if len(list) == maxGoneTemporaries {
		delete(g.users, list[0])
		list = list[1:]
	}
	g.users[t], g.oldest[user] = user, append(list, t)
}

func (g *goneTemporaries) wasAnothers(t Temporary, user string) bool {
	owner, known := g.users[t]
	return known && owner != user
}
