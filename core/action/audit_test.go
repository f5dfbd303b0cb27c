package action

import "testing"

func TestNoCellOpensLikeAFormula(t *testing.T) {
	got := string(spreadsheet("a.csv", [][]string{{"=1+1", "+x", "-x", "@x", "\t=x", "＝x", "a=b"}}).Data)
	if want := "'=1+1,'+x,'-x,'@x,'\t=x,'＝x,a=b\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
