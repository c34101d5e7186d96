; for_windows.py defines Version and Work. Chats and models lie elsewhere, so no upgrade or removal touches them.
[Setup]
AppId=app.inglenook.Inglenook
AppName=Inglenook
AppVersion={#Version}
PrivilegesRequired=lowest
DefaultDirName={autopf}\Inglenook
DisableProgramGroupPage=yes
ArchitecturesAllowed=x64compatible
ArchitecturesInstallIn64BitMode=x64compatible
SetupIconFile={#Work}\icon.ico
UninstallDisplayIcon={app}\inglenook-window.exe
ChangesAssociations=yes
ChangesEnvironment=yes
CloseApplications=yes
Compression=lzma2
SolidCompression=yes
WizardStyle=modern

[InstallDelete]
Type: filesandordirs; Name: "{app}\_internal"

[Files]
Source: "{#Work}\inglenook\*"; DestDir: "{app}"; Flags: recursesubdirs ignoreversion

[Icons]
Name: "{autoprograms}\Inglenook"; Filename: "{app}\inglenook-window.exe"

[Registry]
Root: HKCU; Subkey: "Software\Classes\.gguf\OpenWithProgids"; ValueType: string; ValueName: "Inglenook.gguf"; ValueData: ""; Flags: uninsdeletevalue
Root: HKCU; Subkey: "Software\Classes\Inglenook.gguf"; ValueType: string; ValueData: "GGUF model"; Flags: uninsdeletekey
Root: HKCU; Subkey: "Software\Classes\Inglenook.gguf\shell\open\command"; ValueType: string; ValueData: """{app}\inglenook-window.exe"" ""%1"""

[Run]
Filename: "{app}\inglenook-window.exe"; Description: "Open Inglenook"; Flags: nowait postinstall skipifsilent

[Code]
procedure SetOnPath(Wanted: Boolean);
var
  Path, Entry: String;
begin
  if not RegQueryStringValue(HKCU, 'Environment', 'Path', Path) then Path := '';
  Entry := ';' + ExpandConstant('{app}');
  StringChangeEx(Path, Entry, '', True);
  if Wanted then Path := Path + Entry;
  RegWriteExpandStringValue(HKCU, 'Environment', 'Path', Path);
end;

procedure CurStepChanged(Step: TSetupStep);
begin
  if Step = ssPostInstall then SetOnPath(True);
end;

procedure CurUninstallStepChanged(Step: TUninstallStep);
begin
  if Step = usPostUninstall then SetOnPath(False);
end;
