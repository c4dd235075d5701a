{ Computes in Outer and Work. With -dTHREADS it uses the C library, and so starts in another way. }
program pascal;
{$ifdef THREADS} uses cthreads; {$endif}

var sum: int64;

procedure Work;
var i: longint;
begin
  for i := 1 to 100000000 do sum := sum * 3 + i;
end;

procedure Outer;
begin
  Work;
  sum := sum + 1;
end;

begin
  Outer;
end.
