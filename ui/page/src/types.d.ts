// The page's own types. `server.d.ts` has those of what it is sent.

interface Point {
  x: number;
  y: number;
}
