// The only module that imports the toolkit, which its makers have retired.
import { provideVSCodeDesignSystem, vsCodeButton } from '@vscode/webview-ui-toolkit';
import { type ComponentChildren, h, type VNode } from 'preact';
import { useGuardedPress } from './press-guard';

provideVSCodeDesignSystem().register(vsCodeButton());

interface ButtonProps {
  primary?: boolean;
  title?: string;
  onClick(): void;
  children: ComponentChildren;
}

export function Button({ primary, title, onClick, children }: ButtonProps): VNode {
  const press = useGuardedPress(onClick);
  return h('vscode-button', { appearance: primary ? 'primary' : 'secondary', title, ...press }, children) as VNode;
}
