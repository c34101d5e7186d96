; The installer for Windows. for_windows.py defines VERSION, BUNDLE, ICON, SIDE_PICTURE and OUTPUT.
; Chats and models lie in another folder, so no upgrade or removal touches them.
; The program runs it with /UPDATE: it then shows only its progress, and opens the new version.
; Wine's 64-bit build runs no 32-bit program, and NSIS for Windows comes with only 32-bit stubs.
!if /FileExists "${NSISDIR}/Stubs/lzma_solid-amd64-unicode"
  Target amd64-unicode
!else
  Target x86-unicode
!endif
ManifestDPIAware true
RequestExecutionLevel user
SetCompressor /SOLID lzma

!include FileFunc.nsh
!include LogicLib.nsh
!include MUI2.nsh
!include WinMessages.nsh

!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\Inglenook"
!define FILE_TYPE "Inglenook.gguf"

Name "Inglenook"
OutFile "${OUTPUT}"
InstallDir "$LOCALAPPDATA\Programs\Inglenook"
InstallDirRegKey HKCU "${UNINSTALL_KEY}" "InstallLocation"
BrandingText "Inglenook ${VERSION}"

!define MUI_ICON "${ICON}"
!define MUI_UNICON "${ICON}"
!define MUI_WELCOMEFINISHPAGE_BITMAP "${SIDE_PICTURE}"
!define MUI_WELCOMEPAGE_TITLE "Install Inglenook"
!define MUI_WELCOMEPAGE_TEXT "Chat with language models that run on your own computer.$\n$\nInglenook is installed for you alone, and needs no administrator. If you already have it, your chats and models stay."
!define MUI_PAGE_CUSTOMFUNCTION_PRE SkipInUpdate
!define MUI_PAGE_CUSTOMFUNCTION_SHOW LabelInstallButton
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!define MUI_FINISHPAGE_TITLE "Inglenook is ready"
!define MUI_FINISHPAGE_TEXT "It is in the Start menu. In a new terminal, its command is inglenook."
!define MUI_FINISHPAGE_RUN "$INSTDIR\inglenook-window.exe"
!define MUI_FINISHPAGE_RUN_TEXT "Open Inglenook"
!define MUI_PAGE_CUSTOMFUNCTION_PRE SkipInUpdate
!insertmacro MUI_PAGE_FINISH
!define MUI_UNCONFIRMPAGE_TEXT_TOP "The program will be removed. Your chats, settings and models stay in $LOCALAPPDATA\inglenook."
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE "English"

Var IsUpdate
Var Patience ; the tenths of a second for which a program that is closing is waited for

Function .onInit
  ${GetParameters} $0
  ClearErrors
  ${GetOptions} $0 /UPDATE $1
  ${IfNot} ${Errors}
    StrCpy $IsUpdate yes
    StrCpy $Patience 300
  ${EndIf}
FunctionEnd

Function SkipInUpdate
  ${If} $IsUpdate == yes
    Abort
  ${EndIf}
FunctionEnd

Function .onInstSuccess
  ${If} $IsUpdate == yes
    Exec '"$INSTDIR\inglenook-window.exe"'
  ${EndIf}
FunctionEnd

Function LabelInstallButton
  GetDlgItem $0 $HWNDPARENT 1
  SendMessage $0 ${WM_SETTEXT} 0 "STR:&Install"
FunctionEnd

; A running program's file cannot be opened for writing. Nothing is changed until it has ended.
!macro WaitUntilClosed PROGRAM
  ${DoWhile} ${FileExists} "$INSTDIR\${PROGRAM}"
    ClearErrors
    FileOpen $0 "$INSTDIR\${PROGRAM}" a
    ${IfNot} ${Errors}
      FileClose $0
      ${Break}
    ${EndIf}
    ${If} $Patience > 0
      IntOp $Patience $Patience - 1
      Sleep 100
      ${Continue}
    ${EndIf}
    ${IfNot} ${Cmd} `MessageBox MB_RETRYCANCEL "Inglenook is running. Quit it, in the tray too, then choose Retry." /SD IDCANCEL IDRETRY`
      Abort "Inglenook is running, so nothing was changed."
    ${EndIf}
  ${Loop}
!macroend

; NSIS cuts strings at 1,024 characters, and many a PATH is longer. So the program edits it.
!macro EditPath ACTION
  nsExec::ExecToLog '"$INSTDIR\inglenook.exe" ${ACTION}'
  Pop $0
  SendMessage ${HWND_BROADCAST} ${WM_SETTINGCHANGE} 0 "STR:Environment" /TIMEOUT=2000
!macroend

!macro AnnounceFileTypes
  System::Call 'shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)'
!macroend

Section
  !insertmacro WaitUntilClosed "inglenook.exe"
  !insertmacro WaitUntilClosed "inglenook-window.exe"
  RMDir /r "$INSTDIR\_internal"
  SetOutPath "$INSTDIR"
  File /r "${BUNDLE}\*"
  WriteUninstaller "$INSTDIR\uninstall.exe"
  CreateShortcut "$SMPROGRAMS\Inglenook.lnk" "$INSTDIR\inglenook-window.exe"
  !insertmacro EditPath --add-to-path

  WriteRegStr HKCU "Software\Classes\.gguf\OpenWithProgids" "${FILE_TYPE}" ""
  WriteRegStr HKCU "Software\Classes\${FILE_TYPE}" "" "GGUF model"
  WriteRegStr HKCU "Software\Classes\${FILE_TYPE}\DefaultIcon" "" "$INSTDIR\inglenook-window.exe,0"
  WriteRegStr HKCU "Software\Classes\${FILE_TYPE}\shell\open\command" "" '"$INSTDIR\inglenook-window.exe" "%1"'
  ReadRegStr $0 HKCR ".gguf" ""
  ${If} $0 == ""
    WriteRegStr HKCU "Software\Classes\.gguf" "" "${FILE_TYPE}"
  ${EndIf}
  !insertmacro AnnounceFileTypes

  WriteRegStr HKCU "${UNINSTALL_KEY}" "DisplayName" "Inglenook"
  WriteRegStr HKCU "${UNINSTALL_KEY}" "DisplayVersion" "${VERSION}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" "DisplayIcon" "$INSTDIR\inglenook-window.exe"
  WriteRegStr HKCU "${UNINSTALL_KEY}" "InstallLocation" "$INSTDIR"
  WriteRegStr HKCU "${UNINSTALL_KEY}" "UninstallString" '"$INSTDIR\uninstall.exe"'
  WriteRegStr HKCU "${UNINSTALL_KEY}" "QuietUninstallString" '"$INSTDIR\uninstall.exe" /S'
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" "NoModify" 1
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" "NoRepair" 1
  SectionGetSize 0 $0
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" "EstimatedSize" $0
SectionEnd

Section "Uninstall"
  !insertmacro WaitUntilClosed "inglenook.exe"
  !insertmacro WaitUntilClosed "inglenook-window.exe"
  !insertmacro EditPath --remove-from-path
  Delete "$SMPROGRAMS\Inglenook.lnk"
  DeleteRegValue HKCU "Software\Microsoft\Windows\CurrentVersion\Run" "Inglenook"
  ; Only our own files go, in case the user has kept something here.
  RMDir /r "$INSTDIR\_internal"
  Delete "$INSTDIR\inglenook.exe"
  Delete "$INSTDIR\inglenook-window.exe"
  Delete "$INSTDIR\ucrtbase.dll"
  Delete "$INSTDIR\uninstall.exe"
  RMDir "$INSTDIR"

  ReadRegStr $0 HKCU "Software\Classes\.gguf" ""
  ${If} $0 == "${FILE_TYPE}"
    DeleteRegValue HKCU "Software\Classes\.gguf" ""
  ${EndIf}
  DeleteRegValue HKCU "Software\Classes\.gguf\OpenWithProgids" "${FILE_TYPE}"
  DeleteRegKey HKCU "Software\Classes\${FILE_TYPE}"
  DeleteRegKey HKCU "${UNINSTALL_KEY}"
  !insertmacro AnnounceFileTypes
SectionEnd
